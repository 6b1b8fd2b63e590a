import { createSecureContext } from 'node:tls';
import { z } from 'zod';
import { causeOf, InputError } from './input-error.js';
import { readText } from './text-file.js';

export const pemFile = (about: string) => z.string().min(1).optional().describe(about);

export const clientTls = {
  ca_file: pemFile("The authorities to trust, in PEM, in place of Node's own."),
  cert_file: pemFile('Our certificate, in PEM, for a server that asks for one.'),
  key_file: pemFile('Its key.'),
};

export type TlsFiles = Partial<Record<keyof typeof clientTls, string>>;
export type TlsMaterial = Partial<Record<'ca' | 'cert' | 'key', string>>;

/** Reads and checks the files of the TLS section at `path`. */
export function readTls(files: TlsFiles, path: string): TlsMaterial {
  if (Boolean(files.cert_file) !== Boolean(files.key_file))
    throw new InputError(`${path} needs both a cert_file and a key_file, or neither`);
  const material: TlsMaterial = {};
  for (const part of ['ca', 'cert', 'key'] as const) {
    const file = files[`${part}_file`];
    if (!file) continue;
    material[part] = readText(file, `file of ${path},`).replace(/\r\n?/g, '\n');
    if (!material[part].includes('-----BEGIN ')) throw new InputError(`${path}: ${file} is not in PEM form`);
  }
  try {
    createSecureContext(material);
  } catch (error) {
    throw new InputError(`${path}: the certificate and key cannot be used: ${causeOf(error)}`);
  }
  return material;
}
