import { Engine } from '../engine/engine.js';
import { LIMITS } from '../engine/observer.js';
import { writeWhole } from '../files/write.js';
import { unknownToModel } from '../insights/rules/unknown-names.js';
import { finish } from '../otlp/work.js';
import { Input } from './input.js';
import { configOf, modelsOf, type Options } from './options.js';
import { counted, tell, warn } from './terminal.js';

export async function score(paths: string[], options: Options & { output: string }): Promise<void> {
  const config = configOf(options);
  const input = new Input(paths);
  const totals = { scored: 0, alarms: 0 };
  const warnings = new Set<string>();
  const models = modelsOf(config, warn);
  unknownToModel(config, models).forEach(warn);
  const engine = new Engine(config, models, {
    scored({ record, annotations }, run) {
      if (annotations.activity) totals.scored++;
      if (annotations.alarm_raised) totals.alarms++;
      if (annotations.step && run.models && !annotations.model && warnings.size < 20) {
        warnings.add(`${config.model} has no model for the service ${record.service}`);
      }
    },
    rescored({ annotations }, _, before) {
      if (annotations.activity && !before.activity) totals.scored++;
      if (annotations.alarm_raised) totals.alarms++;
      warnings.add('some log records came after their spans had been written; give them first, or as a file');
    },
    limited: (limit) => warnings.add(`${LIMITS[limit]}; see docs/reference/limits.md for what that costs`),
    failed: (error) => warnings.size < 20 && warnings.add(`a span was left unscored: ${error}`),
  });

  const now = Date.now();
  async function* lines(): AsyncGenerator<Buffer | string> {
    for await (const logs of input.logsAhead()) finish(engine.readingLogs(logs, now));
    for await (const batch of input) {
      if (batch.logs) {
        finish(engine.readingLogs(batch.logs, now));
        continue;
      }
      // The clock stands still: in a file, runs close only at its end or at a cap.
      yield batch.encode(engine.process(batch.spans, now));
      yield '\n';
    }
  }
  // Unlike our other files, these spans hold content.
  await writeWhole(options.output, lines(), 0o600);

  warnings.forEach(warn);
  if (totals.scored === 0) warn(input.noSteps);
  tell(
    `scored ${totals.scored.toLocaleString('en')} of ${counted(input.spans, 'span')}; ${counted(totals.alarms, 'alarm')} raised`,
  );
}
