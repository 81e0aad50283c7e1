import pytest

from components.data.problems import Kind
from tests.dataset_files import boxes, found, picture, read, refusal, subsets, voc_xml, write

CAR = [("car", 10, 5, 40, 25)]
XML = voc_xml(CAR)
HEAD = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"
TURNED = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"

EXPORTS = {
    "labelimg": ({"a.jpg": ..., "a.xml": XML.replace("\n", "\r\n"), "classes.txt": "car"}, {"a.jpg": None}),
    "roboflow": ({"valid/a.rf.1.jpg": ..., "valid/a.rf.1.xml": XML}, {"valid/a.rf.1.jpg": "val"}),
    "label studio": (
        {"images/a.jpg": ..., "Annotations/a.xml": f'<?xml version="1.0" encoding="utf-8"?>\n{XML}'},
        {"images/a.jpg": None},
    ),
    "cvat": (
        {
            "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncar:1,2,3::\n",
            "ImageSets/Main/default.txt": "cam/a b\n",
            "JPEGImages/cam/a b.jpg": ...,
            "Annotations/cam/a b.xml": voc_xml([("car", 15, 0, 35, 30)], inside=TURNED),
            "SegmentationClass/cam/a b.png": ...,
            "SegmentationObject/cam/a b.png": ...,
        },
        {"JPEGImages/cam/a b.jpg": None},
    ),
    "voc itself": (
        {f"VOC2007/JPEGImages/{number}.jpg": ... for number in (1, 2, 3)}
        | {f"VOC2007/Annotations/{number}.xml": voc_xml(CAR, inside=HEAD) for number in (1, 2, 3)}
        | {
            f"VOC2007/ImageSets/Main/{name}.txt": text
            for name, text in (("trainval", "1\n2"), ("val", "2"), ("test", "3"))
        }
        | {"VOC2007/ImageSets/Main/car_val.txt": "2 -1"},
        {f"VOC2007/JPEGImages/{number}.jpg": subset for number, subset in enumerate(("train", "val", "test"), 1)},
    ),
    "named only inside": ({"x.jpg": ..., "0001.xml": XML}, {"x.jpg": None}),
    "saved as utf-16": ({"a.jpg": ..., "a.xml": XML.encode("utf-16")}, {"a.jpg": None}),
    "a blank first line": ({"a.jpg": ..., "a.xml": f'\n<?xml version="1.0"?>{XML}'}, {"a.jpg": None}),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_exports_are_read(tmp_path, tool):
    files, expected = EXPORTS[tool]
    reading = read(write(tmp_path, files))
    assert (reading.format, reading.dataset.classes) == ("voc", ("car",))
    assert boxes(reading) == dict.fromkeys(expected, CAR)
    assert subsets(reading) == expected
    assert not reading.problems.counts()


def test_names_that_look_the_same_are_one_class(tmp_path):
    names = ["v\u00e9lo bleu", " ve\u0301lo\u00a0bleu\n"]
    reading = read(write(tmp_path, {"a.jpg": ..., "a.xml": voc_xml([(name, 1, 1, 9, 9) for name in names])}))
    assert reading.dataset.classes == ("vélo bleu",)


def test_no_size_a_decimal_and_a_flat_box(tmp_path):
    xml = voc_xml([("car", 10, 5, 495.66, 25), ("car", 20, 5, 20, 25)], size=(0, 0))
    reading = read(write(tmp_path, {"a.jpg": picture(500, 40), "a.xml": xml}))
    assert (reading.dataset.samples[0].width, reading.dataset.samples[0].height) == (500, 40)
    assert boxes(reading) == {"a.jpg": [("car", 10, 5, 495.66, 25)]}
    assert found(reading, Kind.FLAT_BOX) == ["a.xml, line 5: (20, 5) to (20, 25) in an image of 500×40"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.xml": XML.replace("<ymax>25</ymax>", "")}, "a.xml, line 4: <bndbox> has no <ymax>"),
        ({"a.xml": XML.replace(">40<", ">40,5<")}, "a.xml, line 4: '40,5' is not a number"),
        ({"a.xml": XML.replace("car", "R&D")}, "line 4"),
        ({"a.xml": f'<!DOCTYPE a [<!ENTITY a "b">]>{XML}'}, "entities"),
        ({"a.xml": voc_xml(CAR, size=(200, 100))}, "at 200×100, but the image is 100×50"),
        ({"a.xml": XML, "labelmap.txt": "dog:::"}, "a.xml, line 4: unknown class 'car'"),
    ],
)
def test_what_would_change_the_meaning_stops_the_run(tmp_path, files, cause):
    assert cause in refusal(write(tmp_path, {"a.jpg": ..., **files}))
