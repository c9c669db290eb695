"""Twenty tasks on PDFs, Word files, scans, photos and workbooks.

The tasks and checks are model-written, without access to the agent's source. All people, organisations and amounts
are fictional.
"""

from benchmarks.tasks.tuned_paperwork import editing, filing, questions, spreadsheets

SUITE = [
    filing.file_pet_records,
    filing.rename_calibration_certificates,
    filing.rename_box_photos,
    spreadsheets.extract_soil_results,
    spreadsheets.extract_business_cards_german,
    spreadsheets.append_hive_inspections,
    spreadsheets.rank_anglers_polish,
    spreadsheets.compute_shift_hours,
    editing.replace_wedding_reader,
    editing.remove_guide_section_dutch,
    editing.merge_race_certificates,
    editing.extract_rehearsal_scenes,
    editing.combine_travel_tickets,
    questions.find_most_improved_swimmer,
    questions.count_campsite_nights,
    questions.compare_museum_loan,
    questions.find_kiln_fault,
    questions.find_course_refund,
    questions.report_missing_bequest,
    questions.report_missing_drainage_page,
]
