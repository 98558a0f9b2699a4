# Source: the config.json of gpt-oss-120b.
base: gpt-oss-20b
name: gpt-oss-120b
layers: 36
experts: 128
