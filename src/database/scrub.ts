// SQLite overwrites what is deleted. But when it rebuilds a page it leaves earlier copies of rows in that page's free
// middle, and they outlast their rows. Only VACUUM would clear them, and that needs as much room again.
import type { Sqlite } from './sqlite.js';

const PAGES_AT_ONCE = 2000;
/** The size of a page's header, by its first byte: https://www.sqlite.org/fileformat2.html#b_tree_pages */
const HEADER_BYTES: Record<number, number> = { 2: 12, 5: 12, 10: 8, 13: 8 };

/** Zeroes the free middle of some pages, and gives the page to go on from. The first holds only the schema. */
export function scrub(sql: Sqlite, from = 2): number | undefined {
  const to = Math.min(sql.value('PRAGMA page_count')! + 1, from + PAGES_AT_ONCE);
  for (let number = from; number < to; number++) {
    const page = sql.value<Buffer>('SELECT data FROM sqlite_dbpage WHERE pgno = CAST(? AS INTEGER)', number)!;
    const header = HEADER_BYTES[page[0]!];
    const free = header && page.subarray(header + 2 * page.readUInt16BE(3), page.readUInt16BE(5));
    if (!free || free.equals(Buffer.alloc(free.length))) continue;
    free.fill(0);
    sql.run('UPDATE sqlite_dbpage SET data = ? WHERE pgno = CAST(? AS INTEGER)', page, number);
  }
  return to < from + PAGES_AT_ONCE ? undefined : to;
}
