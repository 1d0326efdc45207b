# A further host: Triton servers behind a door that only the site's gateway opens.
name: pockmark
include: [tritons.compose.yml]

services:
  gateway:
    extends: {file: base.compose.yml, service: gateway}
    command: [haproxy, -W, -db, -f, /gateway/common.cfg, -f, /gateway/worker.cfg, -f, /site/servers.cfg]
