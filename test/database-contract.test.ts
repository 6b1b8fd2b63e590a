import { databaseContract } from './support/database-contract.js';
import { contentOf } from './support/stored.js';

databaseContract(
  (file) => ({ data_dir: file('data') }),
  ({ data_dir }) => contentOf(data_dir),
);
