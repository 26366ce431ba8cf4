FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY admin admin
COPY cmd cmd
COPY dispatcher dispatcher
COPY ingress ingress
COPY internal internal
COPY node node
COPY pkg pkg
COPY worker worker
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/sluice/sluice/internal/version.stamped=$VERSION" \
    -o /out/sluice ./cmd/sluice
RUN mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/sluice /sluice
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# The embedded server's store is ./sluice-data, so it lands here.
WORKDIR /data
ENV SLUICE_LISTEN=0.0.0.0:8080 SLUICE_ADMIN_LISTEN=0.0.0.0:8081
EXPOSE 8080 8081
ENTRYPOINT ["/sluice"]
CMD ["serve"]
