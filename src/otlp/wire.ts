import { DecodeError } from './limits.js';
import { textAt } from './text-cache.js';

const VARINT = 0;
const FIXED64 = 1;
const BYTES = 2;
const FIXED32 = 5;

export const varintTag = (field: number): number => (field << 3) | VARINT;
export const fixed64Tag = (field: number): number => (field << 3) | FIXED64;
export const bytesTag = (field: number): number => (field << 3) | BYTES;
export const fixed32Tag = (field: number): number => (field << 3) | FIXED32;

/** Steps over the fields of one protobuf message without copying or decoding them. */
export class Fields {
  tag = 0;
  /** Where the current field's tag begins. */
  at = 0;
  /** The bounds of the current field's payload. */
  from = 0;
  to: number;
  /** The current field's value, if it is a varint below 2^53. */
  number = 0;

  constructor(
    readonly bytes: Buffer,
    start: number,
    private end: number,
  ) {
    this.to = start;
  }

  /** Starts on another message, to save making a new reader for it. */
  reset(start: number, end: number): this {
    this.to = start;
    this.end = end;
    return this;
  }

  next(): boolean {
    if (this.to >= this.end) return false;
    this.at = this.to;
    this.tag = this.varint();
    if (this.tag < 8 || this.tag > 0xffffffff) throw this.fault('an invalid field number');
    const type = this.tag & 7;
    const length = type === BYTES ? this.varint() : type === FIXED64 ? 8 : 4;
    this.from = this.to;
    if (type === VARINT) this.number = this.varint();
    else if (type !== BYTES && type !== FIXED64 && type !== FIXED32) throw this.fault('an invalid wire type');
    else if (length > this.end - this.to) throw this.fault('a truncated field');
    else this.to += length | 0;
    return true;
  }

  /** The fields of the current field's message. */
  enter(): Fields {
    return new Fields(this.bytes, this.from, this.to);
  }

  text(): string {
    return textAt(this.bytes, this.from, this.to);
  }

  /** The current varint as a signed 64-bit integer. */
  signed(): number {
    if (this.to - this.from < 10) return this.number;
    let value = 0n;
    for (let i = this.to - 1; i >= this.from; i--) value = (value << 7n) | BigInt(this.bytes[i]! & 0x7f);
    return Number(BigInt.asIntN(64, value));
  }

  private varint(): number {
    const first = this.bytes[this.to]!;
    if (first >= 0x80 || this.to >= this.end) return this.longVarint();
    this.to++;
    return first;
  }

  private longVarint(): number {
    let value = 0;
    for (let shift = 0; shift < 70; shift += 7) {
      if (this.to >= this.end) throw this.fault('a truncated field');
      const byte = this.bytes[this.to++]!;
      // While it fits, it stays a small integer, and so do the offsets that are worked out from it.
      value = shift < 28 ? value | ((byte & 0x7f) << shift) : value + (byte & 0x7f) * 2 ** shift;
      if (byte < 0x80) return value;
    }
    throw this.fault('an overlong number');
  }

  private fault(what: string): DecodeError {
    return new DecodeError(`not valid protobuf: ${what} at byte ${this.at}`);
  }
}

export function varintSize(value: number): number {
  let size = 1;
  for (let rest = value; rest >= 128; rest = Math.floor(rest / 128)) size++;
  return size;
}

/** Writes a whole number that is not negative, and returns the offset after it. */
export function writeVarint(out: Buffer, offset: number, value: number): number {
  let at = offset;
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) out[at++] = (rest % 128) | 0x80;
  out[at] = rest;
  return at + 1;
}
