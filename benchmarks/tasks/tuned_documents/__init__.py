"""Model-written document tasks that were used during development.

All people, organisations, addresses and amounts are fictional. The seed changes names, values and file names.
"""

from benchmarks.tasks.tuned_documents import extraction, false_premises, filing, questions, spreadsheets

SUITE = [
    filing.file_household_papers,
    filing.rename_supplier_invoices,
    filing.rename_essays_czech,
    filing.select_active_warranties,
    extraction.extract_invoices_spanish,
    extraction.extract_receipt_photos,
    questions.find_scanned_appointment,
    extraction.transcribe_notice_photo,
    filing.group_photos_by_month,
    spreadsheets.look_up_order_prices,
    spreadsheets.reconcile_bank_statement,
    spreadsheets.filter_mileage_log,
    spreadsheets.deduplicate_supporters,
    spreadsheets.split_club_workbook,
    questions.find_largest_debtor,
    extraction.extract_statement_pages,
    extraction.merge_renewal_letters,
    extraction.write_refund_letter,
    questions.find_lockout_charge,
    questions.find_insurance_excess,
    questions.find_committee_decision,
    questions.find_trip_balance,
    filing.archive_paid_invoices,
    filing.collect_homework_files,
    filing.delete_exported_documents,
    false_premises.report_missing_clause,
    false_premises.report_missing_column,
]
