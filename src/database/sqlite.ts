// All that knows libsql. It has no way to release a statement, so each is prepared once and kept with its connection.
import Database from 'libsql';

export type Value = string | number | null | undefined | boolean | Buffer;
type Statement = ReturnType<Database.Database['prepare']>;

/** libsql ends the process when it is given a boolean. */
const bound = (values: readonly Value[]): unknown[] =>
  values.map((value) => (typeof value === 'boolean' ? Number(value) : (value ?? null)));

/** For `x IN ${LIST}`, whose parameter is a list in JSON. */
export const LIST = '(SELECT value FROM json_each(?))';

/** The file is not as SQLite wrote it. */
export const isCorrupt = (error: unknown): boolean =>
  error instanceof SyntaxError || /^SQLITE_(?:CORRUPT|NOTADB)/.test((error as NodeJS.ErrnoException).code ?? '');

/** Rows come as lists of their columns. Text is read only up to a NUL, so what comes from spans is stored as JSON. */
export class Sqlite {
  private readonly connection: Database.Database;
  private readonly statements = new Map<string, Statement>();

  constructor(path: string) {
    this.connection = new Database(path);
  }

  get inTransaction(): boolean {
    return this.connection.inTransaction;
  }

  exec(sql: string): void {
    this.connection.exec(sql);
  }

  run(sql: string, ...values: Value[]): number {
    return Number(this.prepared(sql).run(bound(values)).lastInsertRowid);
  }

  get<Row extends unknown[]>(sql: string, ...values: Value[]): Row | undefined {
    return this.prepared(sql).get(bound(values)) as Row | undefined;
  }

  all<Row extends unknown[]>(sql: string, ...values: Value[]): Row[] {
    return this.prepared(sql).all(bound(values)) as Row[];
  }

  /** The first column of the first row. Nothing, where there is none or it is NULL. */
  value<Cell = number>(sql: string, ...values: Value[]): Cell | undefined {
    return this.get<[Cell | null]>(sql, ...values)?.[0] ?? undefined;
  }

  column<Cell = number>(sql: string, ...values: Value[]): Cell[] {
    return this.all<[Cell]>(sql, ...values).map(([cell]) => cell);
  }

  private prepared(sql: string): Statement {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare(sql);
      if (statement.reader) statement.raw();
      this.statements.set(sql, statement);
    }
    return statement;
  }
}
