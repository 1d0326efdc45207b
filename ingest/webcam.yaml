# A USB camera above the bench. Lay a root beside its QR label, and take the hand away.
model: weevil-synthetic
store: results
sources:
  - name: webcam
    device: 0              # /dev/video0 on Linux; the camera's name on Windows
    video_size: 1920x1080
    trial: Namulonge 2027
    replication: 1
