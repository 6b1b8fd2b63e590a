import { parse } from 'yaml';
import { z } from 'zod';
import { InputError } from '../../config/input-error.js';
import { parseConfig } from '../../config/parse.js';
import { tryRules } from '../../insights/rules/trial.js';
import { object } from '../../otlp/json-document.js';
import { collectRuns } from '../../training/collect.js';
import { Input } from '../input.js';
import { notJudged, tool } from './tool.js';

const ABOUT = `One rule, as an entry of "rules" in the config. It has a "step", such as tool:issue_refund with * for any text, and one of "requires" (a step that must come before), "not_after" and "at_most". Or it has one of max_steps, max_tokens and max_cost. "when" narrows it by a CEL condition on args. Examples: {"step": "tool:issue_refund", "requires": "tool:verify_identity"}; {"step": "tool:issue_refund", "when": "args.amount > 500", "at_most": 0}; {"step": "tool:issue_refund", "requires": {"step": "tool:get_order", "same": ["order_id"], "when": "result.status == 'delivered'"}}; {"step": "tool:issue_refund", "at_most": 1, "per": ["order_id"]}.`;

function rulesIn(given: unknown): object[] {
  let content = given;
  try {
    if (typeof given === 'string') content = parse(given, { logLevel: 'error' });
  } catch {
    throw new InputError('the rule is neither JSON nor YAML');
  }
  return [object(content).rules ?? content].flat().map((rule, i) => ({ name: `rule-${i + 1}`, ...object(rule) }));
}

export const RULE_TOOLS = {
  test_rule: tool(
    'Tries a rule on the files that this server was given, and counts the runs that would have broken it. Nothing is changed.',
    { rule: z.union([z.record(z.string(), z.unknown()), z.string().max(20_000)]).describe(ABOUT) },
    async ({ source, files }, { rule }) => {
      if (!files)
        throw new InputError(
          'a service keeps no content to try a rule on; start this server on files of spans, or on those of "agent-fsm problems --url URL --cases FILE"',
        );
      const { rules } = parseConfig({ rules: rulesIn(rule) }, () => 'the rule');
      if (rules.length === 0) throw new InputError('there is no rule to try');
      const agents = files.config.agents.map((each) => ({ ...each, rules: [], declared: undefined }));
      const config = { ...files.config, rules, agents, declared: undefined };
      const { checks, alarming, ...trial } = await tryRules(
        collectRuns(new Input(files.paths, () => {}), config),
        config,
      );
      return { ...trial, not_judged: await notJudged(checks, source) };
    },
  ),
};
