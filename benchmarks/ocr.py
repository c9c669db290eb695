"""OCR accuracy by language on synthetic degraded scans, and the cost of a long scan and of a photo without text.

Usage: uv run python -m benchmarks.ocr
"""

import difflib
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import matplotlib.cbook
import psutil
from PIL import Image

from desktop_agent.documents.errors import NoTextError
from desktop_agent.workspace.contents import read_file_text
from tests.support.scans import degrade_image, render_page

SENTENCES = {
    "English": "Please pay £1,284.50 by 14 March, quoting invoice INV-20931.",
    "French": "Veuillez régler la facture reçue à Noël, côté théâtre, avant août.",
    "German": "Bitte überweisen Sie 84,50 € für die Änderung in der Größe.",
    "Spanish": "El señor Muñoz pagará la última cuota el miércoles próximo.",
    "Italian": "Il pagamento è già scaduto, perciò sarà più caro lunedì.",
    "Portuguese": "A prestação de março não inclui três comissões do imóvel.",
    "Dutch": "Wij hebben uw financiële bijdrage vóór één juli ontvangen.",
    "Swedish": "Vänligen betala hyran för lägenheten på Storgatan i år.",
    "Danish": "Beløbet skal være betalt på kontoen før næste måned.",
    "Finnish": "Eräpäivä on kesäkuun lopussa, myös sähkölaskun osalta.",
    "Czech": "Částku uhraďte převodem na účet, nejpozději ve čtvrtek, ať můžeme.",
    "Polish": "Proszę zapłacić należność za część usług w ciągu dwóch dni.",
    "Hungarian": "Kérjük, az összeget hétfőig fizesse be, egyszerű átutalással.",
    "Romanian": "Vă rugăm să plătiți factura și dobânda până în ziua scadenței.",
    "Turkish": "Lütfen ödemeyi şubat ayının üçüncü gününe değin yapınız.",
    "Greek": "Παρακαλούμε να εξοφλήσετε τον λογαριασμό έως τη Δευτέρα.",
    "Vietnamese": "Vui lòng thanh toán hóa đơn tiền điện trước thứ sáu.",
    "Russian": "Пожалуйста, оплатите счёт за электричество до пятницы.",
}
FONT_ANGLES = {"DejaVuSans.ttf": 2, "DejaVuSerif.ttf": 93, "DejaVuSansMono.ttf": 176}
LONG_SCAN_PAGE_COUNT = 12


def measure_languages(directory: Path) -> None:
    pages = []
    for font_file, angle in FONT_ANGLES.items():
        file = directory / f"{angle}.jpg"
        image = render_page(list(SENTENCES.values()), size=(1240, 860), font_size=28, font_file=font_file)
        degrade_image(image, angle=angle).save(file)
        pages.append(read_file_text(file.name, file).split())
    for language, sentence in SENTENCES.items():
        words = sentence.split()
        matchers = [difflib.SequenceMatcher(a=words, b=page, autojunk=False) for page in pages]
        correct_count = sum(block.size for matcher in matchers for block in matcher.get_matching_blocks())
        print(f"{language:12}{correct_count} of {len(words) * len(pages)} words exact")


def measure_file(file: Path, page_count: int, label: str) -> None:
    [worker] = psutil.Process().children()
    cpu_start = sum(worker.cpu_times()[:2])
    start = time.perf_counter()
    with suppress(NoTextError):
        read_file_text(file.name, file)
    seconds = (time.perf_counter() - start) / page_count
    cpu_seconds = (sum(worker.cpu_times()[:2]) - cpu_start) / page_count
    print(f"{label}: {seconds:.2f} s a page ({cpu_seconds:.2f} s CPU); worker RSS {worker.memory_info().rss >> 20} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        os.environ["DESKTOP_AGENT_HOME"] = str(directory / "data")
        measure_languages(directory)
        page = render_page(list(SENTENCES.values())[:15], size=(1240, 1754), font_size=24)
        for page_count in (1, LONG_SCAN_PAGE_COUNT):
            file = directory / f"{page_count}.pdf"
            page.save(file, resolution=150, save_all=True, append_images=[page] * (page_count - 1))
            measure_file(file, page_count, f"{page_count}-page scan, 15 lines a page")
        with Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as photo:
            photo.crop((130, 60, 400, 330)).resize((4000, 3000)).save(directory / "photo.jpg")
        measure_file(directory / "photo.jpg", 1, "12-megapixel photo without text")


if __name__ == "__main__":
    main()
