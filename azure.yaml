# For `azd up`. docs/deploying.md has the same steps with `az` alone.
name: nodesmith
infra:
  provider: bicep
  path: infra
hooks:
  prepackage:
    shell: sh
    run: make package
services:
  app:
    host: function
    language: python
    project: .
    # A remote build can time out, so the dependencies are packed here.
    dist: dist/app
    remoteBuild: false
