# A camera on the network, with its password in the environment.
model: weevil-synthetic
server: 127.0.0.1:8001
store: results
sources:
  - name: light-box
    url: rtsp://admin:${CAMERA_PASSWORD}@camera.example:554/stream1
    trigger: settle
    rest_s: 0.5
