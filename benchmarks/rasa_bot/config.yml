recipe: default.v1
assistant_id: turnsense-check
language: en
pipeline: []
policies:
  - name: RulePolicy
