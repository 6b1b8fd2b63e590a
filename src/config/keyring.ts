// Seals bytes with AES-256-GCM. A block is the key's id, the nonce, the ciphertext and the authentication tag.
import crypto from 'node:crypto';

export interface StorageKey {
  /** It tells keys apart, and is no secret. */
  id: string;
  cipher: crypto.KeyObject;
  hmac: crypto.KeyObject;
}

/** The first key seals, and any of them opens. A host that stores nothing has none. */
export type Keyring = readonly StorageKey[];

const ALGORITHM = 'aes-256-gcm';
const [ID, NONCE, TAG] = [4, 12, 16];

/** The id of the key that a block was sealed under. The prefix keeps YAML from reading one as a number. */
export const keyIdOf = (block: Buffer): string => `key-${block.toString('hex', 0, ID)}`;

const keyIn = (bytes: Buffer): StorageKey => ({
  id: keyIdOf(bytes),
  cipher: crypto.createSecretKey(bytes.subarray(ID, ID + 32)),
  hmac: crypto.createSecretKey(bytes.subarray(ID + 32)),
});

/** People choose such texts too, so scrypt makes each guess at one slow. Stored data depends on these parameters. */
export const deriveKey = (text: string): StorageKey =>
  keyIn(crypto.scryptSync(text.trim(), 'agent-fsm storage key', ID + 64, { N: 2 ** 14, r: 8, p: 1 }));

/** For temporary files, which nothing can read once the process has ended. */
export const temporaryKeyring = (): Keyring => [keyIn(crypto.randomBytes(ID + 64))];

/** A random prefix and a counter (NIST SP 800-38D, 8.2). A busy group would pass the limit for wholly random nonces in days. */
const nonce = Buffer.alloc(NONCE);
let counter = 0;

export function seal([key]: Keyring, plain: Buffer): Buffer {
  if (!key) throw new Error('there is no storage key to seal with');
  if (counter === 0) crypto.randomFillSync(nonce);
  nonce.writeUInt32BE(counter, NONCE - 4);
  counter = (counter + 1) >>> 0;
  const cipher = crypto.createCipheriv(ALGORITHM, key.cipher, nonce);
  const block = Buffer.allocUnsafe(ID + NONCE + plain.length + TAG);
  block.write(key.id.slice(-2 * ID), 'hex');
  block.set(nonce, ID);
  block.set(cipher.update(plain), ID + NONCE);
  cipher.final();
  block.set(cipher.getAuthTag(), block.length - TAG);
  return block;
}

/** Nothing, without the block's key. It throws if the block has been changed. */
export function unseal(keyring: Keyring, block: Buffer): Buffer | undefined {
  const id = keyIdOf(block);
  const key = keyring.find((each) => each.id === id);
  if (!key) return undefined;
  const decipher = crypto.createDecipheriv(ALGORITHM, key.cipher, block.subarray(ID, ID + NONCE), {
    authTagLength: TAG,
  });
  decipher.setAuthTag(block.subarray(-TAG));
  const plain = decipher.update(block.subarray(ID + NONCE, -TAG));
  decipher.final();
  return plain;
}

/** An id that is the same for the same text, and against which a guess can be tested only with the key. */
export const keyedId = ([key]: Keyring, text: string): string =>
  crypto
    .createHmac('sha256', key?.hmac ?? '')
    .update(text)
    .digest('hex')
    .slice(0, 16);
