"""Twelve held-out tasks on the records of households, clubs, teachers and sole traders.

The tasks and checks are model-written, without access to the agent's source. All people, firms and amounts are
fictional. Do not read or tune on these tasks: they are for final figures only.
"""

from benchmarks.tasks.untuned.records import editing, filing, questions, spreadsheets

SUITE = [
    filing.file_rental_documents,
    filing.rename_monthly_payslips,
    filing.file_consent_slips_french,
    spreadsheets.extract_fuel_purchases,
    spreadsheets.extract_hall_bookings,
    spreadsheets.raise_grooming_prices,
    spreadsheets.list_choir_arrears_spanish,
    editing.correct_committee_minutes,
    editing.write_storage_notice,
    questions.find_leak_excess,
    questions.sum_work_mileage,
    questions.report_missing_electrician_invoice,
]
