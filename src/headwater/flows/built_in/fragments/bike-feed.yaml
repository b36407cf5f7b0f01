description: Polls a JCDecaux bike feed. The key is sent if JCDECAUX_API_KEY is set.

parameters:
  url:
  every: 3

stages:
  poll:
    type: http
    url: ${url}
    every: ${every}
    format: json
    auth: {type: query, name: apiKey, env: JCDECAUX_API_KEY}
    auth-optional: true
