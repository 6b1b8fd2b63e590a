import { useLayoutEffect, useState } from 'preact/hooks';
import { addressOf, type Params, parseAddress } from '../console/address.js';

export function useAddress(): ReturnType<typeof parseAddress> {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return parseAddress(hash);
}

/** Changes the address without a new stop for Back, as typing and stepping should. */
export function amend(view: string, params: Params): void {
  history.replaceState(history.state, '', addressOf(view, params));
  dispatchEvent(new Event('hashchange'));
}
