import type { ComponentChildren, VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';

interface Props {
  act: (() => unknown) | undefined;
  pressed?: boolean;
  expanded?: boolean;
  shortcut?: string;
  children: ComponentChildren;
}

/**
 * A button that acts once. By the second half of a double click, another problem or run may stand under the pointer, or
 * the button may have become its opposite.
 */
export function Action({ act, pressed, expanded, shortcut, children }: Props): VNode {
  const working = useRef(false);
  const [busy, setBusy] = useState(false);
  const click = async ({ detail: clicks }: MouseEvent): Promise<void> => {
    if (clicks > 1 || working.current) return;
    working.current = true;
    setBusy(true);
    await act?.();
    working.current = false;
    setBusy(false);
  };
  return (
    <button
      type="button"
      disabled={!act}
      aria-busy={busy}
      aria-pressed={pressed}
      aria-expanded={expanded}
      aria-keyshortcuts={shortcut}
      onClick={click}
    >
      {children}
    </button>
  );
}
