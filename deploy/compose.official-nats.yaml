# Puts the official NATS image in the place of `tallymill server`, on new volumes:
#
#   docker compose -f deploy/compose.cluster.yaml -f deploy/compose.official-nats.yaml up -d

x-node: &node
  image: ${NATS_IMAGE:-nats:2}
  command: [--config, /cluster.conf]

services:
  nats-1: *node
  nats-2: *node
  nats-3: *node
