# Source this on a CI machine before `nox -s container`. No image registry can be reached from there,
# so a Debian root made on the spot stands in for the pinned base.

export CONTAINERS_CONF="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/containers.conf"
export PIBENCH_BASE_IMAGE=localhost/pibench-stand-in:bookworm
export PIBENCH_BUILD_OPTIONS="--network=host --build-arg PIP_CERT=/etc/ssl/certs/ca-certificates.crt"
PIBENCH_BUILD_OPTIONS+=" --volume /etc/ssl/certs:/etc/ssl/certs:ro"
if [ -d "${PIP_FIND_LINKS:-}" ]; then
    PIBENCH_BUILD_OPTIONS+=" --volume $PIP_FIND_LINKS:/mnt:ro --build-arg PIP_FIND_LINKS=/mnt"
fi

if ! podman image exists "$PIBENCH_BASE_IMAGE"; then
    mmdebstrap --quiet --variant=minbase --include=python3,python3-venv,ca-certificates \
        bookworm - /etc/apt/sources.list.d/debian.sources | podman import --quiet - "$PIBENCH_BASE_IMAGE"
fi
