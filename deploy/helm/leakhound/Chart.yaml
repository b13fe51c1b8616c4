apiVersion: v2
name: leakhound
description: Finds slow memory leaks across a fleet, with an agent on each node and a server
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [memory, leaks, profiling]
