import { loadConfig } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { loadModels } from '../model/file.js';
import { type Models, symbolsDigest } from '../model/models.js';
import { keyCheck } from '../signals/words.js';

/** The flags that stand for a setting. */
const SETTING_OF = {
  listen: 'listen',
  listenGrpc: 'listen_grpc',
  export: 'export.url',
  exportProtocol: 'export.protocol',
  dataDir: 'data_dir',
  model: 'model',
  brokers: 'kafka.brokers',
  falseAlarms: 'alarm.false_alarms',
  traceUrl: 'alarm.trace_url',
  groupBy: 'learn.group_by',
  failOn: 'releases.fail_on',
};

export type Options = { config?: string; labels?: string } & {
  [Flag in keyof typeof SETTING_OF]?: string | number | string[];
};

export function configOf(options: Options, exporting = false): Config {
  const flags = Object.entries(SETTING_OF).flatMap(([flag, path]) => {
    const value = options[flag as keyof Options];
    const source = `--${flag.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    return value === undefined ? [] : [{ path, value, source }];
  });
  return loadConfig(options.config, process.env, flags, exporting);
}

export function modelsOf(config: Config, warn: (message: string) => void): Models | undefined {
  const models = config.model === undefined ? undefined : loadModels(config.model);
  if (models && models.file.symbols !== symbolsDigest(config)) {
    warn(
      `${config.model} was learned with other "symbols" settings, so steps may look surprising; use the same config`,
    );
  }
  if (models?.all.some(({ main }) => main?.words && main.words.key !== keyCheck(config.hash_key)))
    warn(`${config.model} learned its words under another hash_key, so risk does without them; use the same key`);
  return models;
}
