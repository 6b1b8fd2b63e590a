#!/usr/bin/env node
import { runCommand } from './program.js';

const code = await runCommand(process.argv.slice(2));
// A command that stopped early may have left a server or a thread running.
if (code !== undefined) process.exit(code);
