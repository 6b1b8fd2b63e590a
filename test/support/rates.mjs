// Shows a stream of runs to the watch on one problem's rate, as the notifier would. bench/rises.mjs shares it.

/** `shows(n)` says whether run n has the problem. Gives each rise that began and each end, with the run at which it was seen. */
export function watched(watchRate, count, shows, { every = 1, kept = 50_000 } = {}) {
  const events = [];
  let [judged, places, known] = [[], [], undefined];
  for (let n = 0; n < count; n++) {
    if (shows(n)) places.push(judged.length);
    judged.push([n, n, 0]);
    if (judged.length > 1.05 * kept) {
      const dropped = judged.length - kept;
      [judged, places] = [judged.slice(dropped), places.flatMap((place) => (place < dropped ? [] : place - dropped))];
    }
    if ((n + 1) % every > 0) continue;
    const before = known?.rise;
    known = watchRate(known, { judged, places, runs: judged.length, mature: judged.length }, false, n);
    if (known?.rise !== before) events.push({ run: n + 1, rise: known.rise });
  }
  return events;
}
