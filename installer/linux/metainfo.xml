<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.desktop_agent.DesktopAgent</id>
  <name>Desktop Agent</name>
  <summary>Errands on your files, with a preview and undo</summary>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <description>
    <p>
      Ask in your own words to tidy a folder, rename photos, total receipts or turn notes into a spreadsheet.
      You see what will change before it changes, and you can undo any errand.
    </p>
    <p>The model runs on your computer, so your files stay with you and it works offline.</p>
  </description>
  <launchable type="desktop-id">desktop-agent.desktop</launchable>
  <provides><binary>desktop-agent</binary></provides>
  <content_rating type="oars-1.1"/>
  <releases><release version="$version" date="$date"/></releases>
</component>
