"""Every study, by name."""

from components.studies import dark_yolo, goi_yolo

STUDIES = {study.name: study for study in (*dark_yolo.STUDIES, *goi_yolo.STUDIES)}
