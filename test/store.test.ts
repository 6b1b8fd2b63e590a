import { storeContract } from './support/store-contract.js';

storeContract((file) => ({ data_dir: file('data') }));
