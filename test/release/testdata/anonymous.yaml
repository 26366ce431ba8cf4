# The one field that a policy with keys cannot have.
providers: {local: {url: "http://127.0.0.1:11434"}}
models: {"*": {provider: local}}
allow_anonymous: true
