# The rules that the guards in this folder are tested under.
rules:
  - name: verify-first
    step: tool:issue_refund
    requires: { step: "tool:verify_identity", when: result.verified == true }
  - { name: one-refund, step: "tool:issue_refund", at_most: 1 }
