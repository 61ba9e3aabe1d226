# Not yet run on a Docker engine.

FROM debian:12-slim AS build
WORKDIR /src
COPY . .
RUN scripts/build \
 && bash -c 'source scripts/common.sh && install_packages deb' \
 && cmake --build --preset release --target starsink_public_starsink starsink_public_sandbox \
 && cpack --preset release

# compose.yaml runs this stage against a real cluster.
FROM build AS tests
RUN bash -c 'source scripts/common.sh && install_packages test && build release'
ENTRYPOINT ["ctest", "--preset", "release"]

FROM debian:12-slim
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update \
 && apt-get install --yes --no-install-recommends /packages/starsink_*.deb \
 && rm -rf /var/lib/apt/lists/*
USER 65534:65534
WORKDIR /work
ENTRYPOINT ["starsink"]
CMD ["--help"]
