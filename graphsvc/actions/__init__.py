"""Remediation: proposed, approved, budgeted and audited."""
