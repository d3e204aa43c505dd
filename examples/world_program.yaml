attacks:
  A41:
    set: dev
    method: command
    options:
      kind: vc
      command: [python, examples/world_program.py]
      options: {strength: 1.0}
      max_references: 4
      terms: {name: WORLD, licence: BSD-3-Clause, terms: none, training_corpora: none, watermark: none, may_have_heard: nobody}
