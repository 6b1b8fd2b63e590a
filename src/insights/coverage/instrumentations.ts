import type { Observer } from '../../engine/observer.js';
import { isCall } from '../../steps/record.js';
import { instrumentationOf } from './advice.js';

/** Notes which libraries recorded each service's calls, so that advice can name their settings. */
export class Instrumentations {
  private readonly services = new Map<string, Set<string>>();

  readonly read: NonNullable<Observer['read']> = (span, record, recorder) => {
    if (!record || !isCall(record)) return;
    const names = this.services.get(record.service) ?? new Set();
    this.services.set(record.service, names.add(instrumentationOf(recorder.recognise(span)!.dialect.name, span.scope)));
  };

  readonly of = (service: string): string[] => [...(this.services.get(service) ?? [])];
}
