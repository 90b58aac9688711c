# Keeps USHER_SERVICE pointing at the headless Service when an overlay adds a name prefix or suffix.
nameReference:
  - kind: Service
    fieldSpecs:
      - kind: DaemonSet
        path: spec/template/spec/containers/env/value
