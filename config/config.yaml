# The settings of a workflow deployed with snakedeploy. Give only what differs from the defaults: see README.md here.
corpus: null   # a speech corpus, such as MLS; null generates a synthetic stand-in
output: results/demo
