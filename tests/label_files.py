"""Writes one set of labels as each program would."""

import base64
import csv
import io
import json
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from PIL import Image

from support import saved

SIZE_WH = (400, 300)
CLASSES = ("fecal", "no_fecal", "root")
ROOT = [[20, 20], [380, 20], [380, 280], [200, 260], [20, 280]]


def square(x, y):
    return [[x - 18, y - 18], [x + 18, y - 18], [x + 18, y + 18], [x - 18, y + 18]]


def sample_labels(count=4, *, organs=False):
    """For each photo, its marks as class and corners. The last is clean."""
    labels = {}
    for n in range(count):
        marks = [(CLASSES[m % 2], square(60 + 70 * m, 80 + 20 * n + 9 * m)) for m in range(n + 2)]
        labels[f"p{n} A.jpg"] = marks * (n < count - 1) + [("root", ROOT)] * organs
    return labels


def write_photos(folder, names, orientation=1):
    folder.mkdir(parents=True, exist_ok=True)
    for n, name in enumerate(names):
        rgb = np.random.default_rng(n).integers(0, 255, (6, 8, 3), np.uint8).repeat(50, 0)
        (folder / name).write_bytes(saved(rgb.repeat(50, 1), orientation=orientation))


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def bounds(points):
    return [*np.min(points, axis=0).tolist(), *np.max(points, axis=0).tolist()]


def stem(name):
    return name.rpartition(".")[0]


def yolo(folder, labels, names="data.yaml"):
    for name, shapes in labels.items():
        rows = []
        for kind, points in shapes:
            shares = np.divide(points, SIZE_WH)
            box = [*shares.mean(axis=0), *np.ptp(shares, axis=0)]
            values = box if len(points) == 4 else shares.ravel()
            rows.append(" ".join([str(CLASSES.index(kind)), *(f"{v:.7f}" for v in values)]))
        put(folder / "labels" / f"{stem(name)}.txt", "\n".join(rows))
    if names:
        put(folder / names, f"names: {list(CLASSES)}" if "yaml" in names else "\n".join(CLASSES))


def coco(folder, labels, file="annotations/instances.json", size_wh=SIZE_WH):
    images = [
        {"id": n, "file_name": name, "width": size_wh[0], "height": size_wh[1]}
        for n, name in enumerate(labels)
    ]
    annotations = []
    for n, shapes in enumerate(labels.values()):
        for kind, points in shapes:
            x0, y0, x1, y1 = bounds(points)
            outline = [np.ravel(points).tolist()] if len(points) > 4 else []
            annotations.append(
                {"image_id": n, "category_id": 9 - CLASSES.index(kind), "segmentation": outline}
                | {"bbox": [x0, y0, x1 - x0, y1 - y0]}
            )
    categories = [{"id": 9 - n, "name": name} for n, name in enumerate(CLASSES)][::-1]
    put(folder / file, {"images": images, "annotations": annotations, "categories": categories})


def voc(folder, labels, size_wh=SIZE_WH):
    for name, shapes in labels.items():
        things = "".join(
            f"<object><name>{escape(kind)}</name><bndbox>"
            + "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*bounds(points))
            + "</bndbox></object>"
            for kind, points in shapes
        )
        size = "<size><width>{}</width><height>{}</height></size>".format(*size_wh)
        text = f"<annotation><filename>old name.jpg</filename>{size}{things}</annotation>"
        put(folder / "Annotations" / f"{stem(name)}.xml", text)


def labelme(folder, labels):
    for name, shapes in labels.items():
        drawn = [
            {"label": kind, "points": points[2::-2], "shape_type": "rectangle"}
            if len(points) == 4
            else {"label": kind, "points": points, "shape_type": "polygon"}
            for kind, points in shapes
        ]
        size = {"imageWidth": SIZE_WH[0], "imageHeight": SIZE_WH[1]}
        put(folder / "images" / f"{stem(name)}.json", {"shapes": drawn, "imagePath": name} | size)


def label_studio(folder, labels):
    tasks = []
    for name, shapes in labels.items():
        results = []
        for kind, points in shapes:
            percent = np.divide(points, SIZE_WH) * 100
            x0, y0, x1, y1 = bounds(percent)
            value = {"x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0}
            value |= {"rectanglelabels": [kind]}
            if len(points) > 4:
                value = {"points": percent.tolist(), "polygonlabels": [kind]}
            size = {"original_width": SIZE_WH[0], "original_height": SIZE_WH[1]}
            results.append({"id": f"r{len(results)}", "value": value} | size)
        address = f"/data/upload/3/0a1b2c3d-{name.replace(' ', '%20')}"
        tasks.append({"data": {"image": address}, "annotations": [{"result": results}]})
    put(folder / "project-3.json", tasks)


def cvat(folder, labels):
    images = ""
    for name, shapes in labels.items():
        images += '<image name={} width="{}" height="{}">'.format(quoteattr(name), *SIZE_WH)
        for kind, points in shapes:
            box = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
            outline = ";".join(f"{x},{y}" for x, y in points)
            polygon = f'<polygon label="{kind}" points="{outline}"/>'
            images += box.format(kind, *bounds(points)) if len(points) == 4 else polygon
        images += "</image>"
    put(folder / "annotations.xml", f"<annotations><version>1.1</version>{images}</annotations>")


def points(folder, labels):
    rows = [["Image", "X", "Y", "Class"]]
    for name, shapes in labels.items():
        marks = [[name, *np.mean(corners, axis=0), kind] for kind, corners in shapes]
        rows += marks or [[name, "", "", ""]]
    with (folder / "holes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def masks(folder, labels):
    colours = {"root": (0, 128, 0), "fecal": (128, 0, 0), "no_fecal": (0, 0, 128)}
    (folder / "masks").mkdir()
    for name, shapes in labels.items():
        mask = np.zeros((*SIZE_WH[::-1], 3), np.uint8)
        for kind, corners in shapes[::-1]:
            x0, y0, x1, y1 = bounds(corners)
            mask[y0:y1, x0:x1] = colours[kind]
        Image.fromarray(mask).save(folder / "masks" / f"{stem(name)}_mask.png")
    listed = "".join("{}:{},{},{}::\n".format(name, *rgb) for name, rgb in colours.items())
    put(folder / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\n" + listed)


def png_text(mask):
    file = io.BytesIO()
    Image.fromarray(mask).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


WRITERS = {
    "yolo": yolo,
    "coco": coco,
    "voc": voc,
    "labelme": labelme,
    "label-studio": label_studio,
    "cvat": cvat,
    "points": points,
    "masks": masks,
}
