import { Engine } from '../engine/engine.js';
import { writeWhole } from '../files/write.js';
import { Input } from './input.js';
import { configOf, modelsOf, type Options } from './options.js';
import { counted, tell, warn } from './terminal.js';

export async function score(paths: string[], options: Options & { output: string }): Promise<void> {
  const config = configOf(options);
  const input = new Input(paths);
  const totals = { scored: 0, alarms: 0 };
  const warnings = new Set<string>();
  const engine = new Engine(config, modelsOf(config, warn), {
    scored({ record, verdict }, run) {
      if (verdict.activity) totals.scored++;
      if (verdict.alarm_raised) totals.alarms++;
      if (verdict.step && run.models && !verdict.model && warnings.size < 20) {
        warnings.add(`${config.model} has no model for the service ${record.service}`);
      }
    },
    limited: (limit) => warnings.add(`limits.${limit} was reached; see docs/limits.md for what that costs`),
    failed: (error) => warnings.size < 20 && warnings.add(`a span was left unscored: ${error}`),
  });

  const now = Date.now();
  async function* lines(): AsyncGenerator<Buffer | string> {
    for await (const batch of input) {
      // The clock stands still: in a file, runs close only at its end or at a cap.
      yield batch.encode(engine.process(batch.spans, now));
      yield '\n';
    }
  }
  await writeWhole(options.output, lines());

  warnings.forEach(warn);
  if (totals.scored === 0) warn(input.noSteps);
  tell(
    `scored ${totals.scored.toLocaleString('en')} of ${counted(input.spans, 'span')}; ${counted(totals.alarms, 'alarm')} raised`,
  );
}
