# Keeps the Role pointing at the StatefulSet when an overlay adds a name prefix or suffix.
nameReference:
  - kind: StatefulSet
    fieldSpecs:
      - kind: Role
        path: rules/resourceNames
