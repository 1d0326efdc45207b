# A drone's memory card, and its live feed beside MAVLink. Each day of a source is one flight.
model: canopy-synthetic
store: results
sources:
  - name: card
    folder: incoming                    # copy DCIM here: photos, or videos with their .SRT
    drone: true
  - name: live
    url: rtmp://127.0.0.1:1935/drone    # where the controller streams to, such as mediamtx
    drone: true
    mavlink: udpin:127.0.0.1:14551      # forwarded by the ground station
    fov_deg: 72
