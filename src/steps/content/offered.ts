import type { Attributes } from '../../otlp/span.js';
import { asName, fields, items, keysMatching, parsed } from './values.js';

/** The attributes in which a model call lists the tools that it may use. */
export const definitionKeys = keysMatching(
  /^(?:gen_ai\.tool\.definitions|ai\.prompt\.tools|llm\.tools\.\d+\.tool\.json_schema|llm\.request\.functions\.\d+\.name)$/,
);

/** Their names. Nothing, unless every one can be read. */
export function offeredTools(attributes: Attributes): string[] | undefined {
  const names = definitionKeys(attributes).flatMap((key) =>
    items(parsed(attributes.get(key))).map((item) => {
      const definition = fields(parsed(item));
      return asName(key.endsWith('.name') ? item : (definition.name ?? fields(definition.function).name));
    }),
  );
  return names.length > 0 && names.every((name) => name !== undefined) ? names : undefined;
}
