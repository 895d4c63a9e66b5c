---
# A preview has no steps to carry out. It observes again for facts, for the releases on the way, and for settings that some of those lack.
- {name: Round 0, import_playbook: round.yml, vars: {_refit_round: 0}}
- {name: Round 1, import_playbook: round.yml, vars: {_refit_round: 1}}
- {name: Round 2, import_playbook: round.yml, vars: {_refit_round: 2}}
- {name: Round 3, import_playbook: round.yml, vars: {_refit_round: 3}}
- {name: Round 4, import_playbook: round.yml, vars: {_refit_round: 4}}
