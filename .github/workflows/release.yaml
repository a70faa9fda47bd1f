# Builds, signs and publishes the image, the chart and the npm package from a tag such as v0.2.0.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  # Tests run the development dependencies' code, so they get no right to publish or sign.
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - uses: azure/setup-helm@v4
      - run: .github/scripts/check-version.sh "$GITHUB_REF_NAME"
      - run: npm ci
      - run: npm audit --omit=dev
      - run: npm run test:unit
      - name: Package
        run: |
          mkdir release
          npm pack --pack-destination release
          # A registry takes only lower-case names.
          .github/scripts/package-chart.sh "ghcr.io/${GITHUB_REPOSITORY,,}" release
          cp dist/plimsoll.cdx.json release
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
      # Signatures are keyless: they name this workflow, through its OIDC token.
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: release
          path: release
      - uses: azure/setup-helm@v4
      - uses: docker/setup-buildx-action@v3
      - uses: sigstore/cosign-installer@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Name what is published
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "$GITHUB_ENV"

      # The last stage only copies files, so arm64 needs no emulator.
      - id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          build-args: |
            SOURCE=${{ github.server_url }}/${{ github.repository }}
            REVISION=${{ github.sha }}
          # This one lists the base's packages and Node.
          sbom: true
          provenance: mode=max
          push: true
      - uses: actions/attest-sbom@v3
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          sbom-path: release/plimsoll.cdx.json
          push-to-registry: true
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: release/*

      # By digest, since a tag could be moved between the push and the signature.
      - name: Sign the image, and push and sign the chart
        env:
          IMAGE_DIGEST: ${{ steps.image.outputs.digest }}
        run: |
          cosign sign --yes "$IMAGE@$IMAGE_DIGEST"
          helm push "release/plimsoll-chart-$VERSION.tgz" "oci://$CHARTS" 2>&1 | tee pushed.txt
          cosign sign --yes "$CHARTS/plimsoll@$(sed -n 's/^Digest: //p' pushed.txt)"
        shell: bash

      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md release/*
        env:
          GH_TOKEN: ${{ github.token }}
