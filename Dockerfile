FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --no-create-home jobdock
COPY --from=build /source/target/release/jobdock /usr/local/bin/
USER jobdock
ENV JOBDOCK_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["jobdock"]
CMD ["serve"]
