apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: share-ray-spec
replacements:
  - source: {kind: RayCluster, name: ray, fieldPath: spec}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
        options: {create: true}
