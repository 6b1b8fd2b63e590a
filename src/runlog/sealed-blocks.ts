import { type Keyring, unseal } from '../config/keyring.js';
import { Unpacker } from './packing.js';

type Field = [tag: number, value: unknown];

/** A block in base64, and which of its records is meant. */
export type Place = [block: string, place: number];

function recordsIn(plain: Buffer): Field[][] {
  const from = new Unpacker(plain);
  const records: Field[][] = [];
  while (!from.done) {
    const fields: Field[] = [];
    for (let tag = from.count(); tag > 0; tag = from.count()) fields.push([tag, from.value()]);
    records.push(fields);
  }
  return records;
}

/** The sealed facts of one log's records. Each block is opened once. */
export class SealedBlocks {
  private readonly opened = new Map<string, Field[][] | undefined>();
  private block = '';
  private place = 0;

  constructor(private readonly keyring: Keyring) {}

  /** Takes the block of the next piece. */
  begin(block: Buffer): void {
    [this.block, this.place] = [block.toString('base64'), 0];
    if (block.length > 0) this.open(this.block, block);
  }

  /** Where the facts are of this piece's next record that has any. */
  next(): Place {
    return [this.block, this.place++];
  }

  /** Nothing, without their key. */
  fieldsAt([block, place]: Place): Field[] | undefined {
    if (!this.opened.has(block)) this.open(block, Buffer.from(block, 'base64'));
    return this.opened.get(block)?.[place];
  }

  private open(name: string, block: Buffer): void {
    const plain = unseal(this.keyring, block);
    this.opened.set(name, plain && recordsIn(plain));
  }
}
