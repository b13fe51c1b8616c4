apiVersion: v2
name: to-json
description: Has helm turn YAML documents into JSON, so that the tests need no parser of their own
version: 1.0.0
