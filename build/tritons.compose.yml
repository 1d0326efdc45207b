# A host's Triton servers. Replicas of one service would all take the same GPU, so each has its own.
services:
  triton-cpu:
    extends: {file: base.compose.yml, service: triton}
    profiles: [cpu]
    command: [pockmark, serve, --watch, /models, --host, 0.0.0.0, --device, cpu]
    volumes: ["cache-cpu:/cache"]

  triton-gpu0:
    extends: {file: base.compose.yml, service: triton}
    profiles: [gpu]
    volumes: ["cache-gpu0:/cache"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]}}}

  triton-gpu1:
    extends: {file: base.compose.yml, service: triton}
    profiles: [gpu1]
    volumes: ["cache-gpu1:/cache"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["1"], capabilities: [gpu]}]}}}

  triton-gpu2:
    extends: {file: base.compose.yml, service: triton}
    profiles: [gpu2]
    volumes: ["cache-gpu2:/cache"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["2"], capabilities: [gpu]}]}}}

  triton-gpu3:
    extends: {file: base.compose.yml, service: triton}
    profiles: [gpu3]
    volumes: ["cache-gpu3:/cache"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["3"], capabilities: [gpu]}]}}}

  triton-gpu4:
    extends: {file: base.compose.yml, service: triton}
    profiles: [gpu4]
    volumes: ["cache-gpu4:/cache"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["4"], capabilities: [gpu]}]}}}

  triton-gpu5:
    extends: {file: base.compose.yml, service: triton}
    profiles: [gpu5]
    volumes: ["cache-gpu5:/cache"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["5"], capabilities: [gpu]}]}}}

  triton-gpu6:
    extends: {file: base.compose.yml, service: triton}
    profiles: [gpu6]
    volumes: ["cache-gpu6:/cache"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["6"], capabilities: [gpu]}]}}}

  triton-gpu7:
    extends: {file: base.compose.yml, service: triton}
    profiles: [gpu7]
    volumes: ["cache-gpu7:/cache"]
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["7"], capabilities: [gpu]}]}}}

networks:
  inside: {internal: true}
  outside: {}

volumes:
  cache-cpu: {}
  cache-gpu0: {}
  cache-gpu1: {}
  cache-gpu2: {}
  cache-gpu3: {}
  cache-gpu4: {}
  cache-gpu5: {}
  cache-gpu6: {}
  cache-gpu7: {}
