FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin tidegate && cp target/release/tidegate /usr/local/bin/

# It holds no Postgres or Redis, so give it their URLs.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/tidegate tidegate \
    && install -d -o tidegate -g tidegate /var/lib/tidegate
COPY --from=build /usr/local/bin/tidegate /usr/local/bin/
# By number, which Kubernetes needs for runAsNonRoot.
USER 10001:10001
ENV TIDEGATE_LISTEN=0.0.0.0:8080
ENV TIDEGATE_LIMITER_LISTEN=0.0.0.0:8081
ENV TIDEGATE_GRPC_LISTEN=0.0.0.0:8082
EXPOSE 8080 8081 8082
ENTRYPOINT ["tidegate"]
CMD ["--help"]
