# yaml-language-server: $schema=toolfleet.schema.json
# Every YAML file under workflows/, tools/ and agents/ belongs to this project, which is named after its folder.
description: Answers refund requests.

models:
  # Its key is OPENAI_API_KEY: see .env.example.
  - {id: main, provider: openai, model: gpt-4o, default: true}
