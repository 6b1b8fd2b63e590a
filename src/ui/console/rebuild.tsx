import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Decision } from '../../insights/answers.js';
import type { Access } from '../../insights/runs/views.js';
import { Explained } from '../components/text.js';
import { Action } from './action.js';
import { store } from './api.js';

/** The service answers only when it is done, and stops a rebuild after half an hour. */
const TIMEOUT_SECONDS = 3600;

const RESULTS: Record<Decision['result'], string> = {
  promoted: 'The new model is in use.',
  refused: 'The gate refused the new model, so the old one stays.',
  waiting: 'There is no new model yet.',
  pinned: 'A version is pinned, so it stays in use.',
  failed: 'The rebuild failed.',
};

const textOf = ({ result, error, agents }: Decision): string =>
  [RESULTS[result], error ?? '', ...agents.slice(0, 5).map(({ agent, reason }) => `${agent}: ${reason}.`)].join(' ');

/** A rebuild is of every service's models, so a token for only some has no button. */
export function Rebuild({ access }: { access: Access }): VNode | null {
  const [status, setStatus] = useState('');
  const rebuild = async (): Promise<void> => {
    setStatus('Rebuilding. This can take some minutes.');
    const decision = await store<Decision>('rebuild', { seconds: TIMEOUT_SECONDS });
    setStatus(decision ? textOf(decision) : '');
  };
  if (access.role !== 'write' || access.services) return null;
  return (
    <div class="actions rebuild">
      <Action act={rebuild}>Rebuild now</Action>
      <small role="status">
        <Explained text={status} />
      </small>
    </div>
  );
}
