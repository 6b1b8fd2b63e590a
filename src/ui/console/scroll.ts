// The browser restores a position before a view's data has come, when the page is still too short for it.

const PATIENCE_MS = 5000;

/** Has Back and Forward return to where the reader was, and a new page begin at its top. */
export function keepScrollPositions(): void {
  history.scrollRestoration = 'manual';
  const positions = new Map<number, number>();
  const entryOf = (): number => {
    if (history.state === null) history.replaceState(Math.random(), '');
    return history.state;
  };
  let entry = entryOf();
  let restoring = new AbortController();
  restoring.abort();
  addEventListener('hashchange', () => {
    if (entryOf() === entry) return;
    if (restoring.signal.aborted) positions.set(entry, scrollY);
    restoring.abort();
    entry = entryOf();
    const top = positions.get(entry) ?? 0;
    scrollTo(0, top);
    if (top === 0) return;
    const own = new AbortController();
    restoring = own;
    const growth = new ResizeObserver(() => scrollTo(0, top));
    growth.observe(document.body);
    own.signal.addEventListener('abort', () => growth.disconnect());
    for (const type of ['wheel', 'touchstart', 'pointerdown', 'keydown'])
      addEventListener(type, () => own.abort(), { signal: own.signal, passive: true });
    setTimeout(() => own.abort(), PATIENCE_MS);
  });
}
