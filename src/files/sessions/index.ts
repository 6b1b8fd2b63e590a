// Hands each document of a file to the reader of its agent's logs, if it has one.
import { type JsonObject, text } from '../../otlp/json-document.js';
import type { Warn } from '../exports/exported.js';
import { atif } from './atif.js';
import { claudeCode } from './claude-code.js';
import { codex } from './codex.js';
import { openHands } from './openhands.js';
import type { Log, LogFormat } from './reader.js';
import { Reading } from './reading.js';

const FORMATS: readonly LogFormat[] = [claudeCode, codex, atif, openHands];

export class Sessions {
  readonly reading: Reading;
  /** The log that is being read. One in pieces has their `folder`, and stays open from one file to the next. */
  private open: { format: LogFormat; log: Log; folder: string | undefined } | undefined;
  private path = '';
  /** A reader has claimed a document of the current file. */
  claimed = false;

  constructor(warn: Warn) {
    this.reading = new Reading(warn);
  }

  beginFile(path: string): void {
    [this.path, this.claimed] = [path, false];
  }

  /** Whether the document is a part of a log, and has been read. Within a log, so is any line that has a `type`. */
  read(document: JsonObject): boolean {
    const own = this.open?.format.claims(document) ? this.open.format : FORMATS.find(({ claims }) => claims(document));
    if (!own && !(this.claimed && text(document.type))) return false;
    const folder = own?.folderOf?.(this.path);
    if (own && (own !== this.open?.format || folder !== this.open.folder)) {
      this.close(false);
      this.open = { format: own, log: own.open(this.reading, this.path), folder };
    }
    this.claimed = true;
    this.open!.log.read(document);
    return true;
  }

  /** With `cut`, the file's last line was still being written. */
  endFile(cut: boolean): void {
    if (cut || this.open?.folder === undefined) this.close(cut);
  }

  /** Call after the last file. */
  end(): void {
    this.close(false);
    this.reading.release();
  }

  private close(cut: boolean): void {
    this.open?.log.end(cut);
    this.open = undefined;
  }
}
