; Installs for one user, with no administrator. Chats, settings and undo live elsewhere, and are never touched.
Target ${TARGET}
ManifestDPIAware true
RequestExecutionLevel user
SetCompressor /SOLID ${COMPRESSOR}
Name "Desktop Agent"
OutFile "${SETUP}"
BrandingText "Desktop Agent ${VERSION}"

!include LogicLib.nsh
!include MUI2.nsh
!include WinMessages.nsh

!define KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\desktop-agent"
!define START "-IB -m desktop_agent"
!define MUI_ICON "${APP}\desktop-agent.ico"
!define MUI_UNICON "${APP}\desktop-agent.ico"
!define MUI_FINISHPAGE_RUN "$INSTDIR\pythonw.exe"
!define MUI_FINISHPAGE_RUN_PARAMETERS "${START}"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; The directory is deleted as a whole, so it is fixed and cannot be chosen with /D.
!macro SetInstallDirectory
  StrCpy $INSTDIR "$LOCALAPPDATA\Programs\Desktop Agent"
!macroend

; Windows refuses to open a running program for writing.
!macro WaitUntilClosed PROGRAM
  ${DoWhile} ${FileExists} "$INSTDIR\${PROGRAM}"
    ClearErrors
    FileOpen $0 "$INSTDIR\${PROGRAM}" a
    ${IfNot} ${Errors}
      FileClose $0
      ${Break}
    ${EndIf}
    ${If} ${Cmd} `MessageBox MB_RETRYCANCEL "Quit Desktop Agent, also in the tray, then choose Retry." /SD IDCANCEL IDCANCEL`
      Abort "Desktop Agent is still running. Nothing was changed."
    ${EndIf}
  ${Loop}
!macroend

!macro EditPath HOW
  nsExec::Exec '"$INSTDIR\python.exe" -IB "$INSTDIR\user_path.py" ${HOW} "$INSTDIR\cmd"'
  Pop $0
  SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=2000
!macroend

; CLASS is * for files, Directory for folders, or Directory\Background for the empty area of an open folder.
; A path such as D:\ ends with a backslash, which would escape the closing quote, so SUFFIX follows it.
!macro AddContextMenu CLASS SUFFIX
  WriteRegStr HKCU "Software\Classes\${CLASS}\shell\desktop-agent" "" "Ask Desktop Agent"
  WriteRegStr HKCU "Software\Classes\${CLASS}\shell\desktop-agent" Icon "$INSTDIR\desktop-agent.ico"
  WriteRegStr HKCU "Software\Classes\${CLASS}\shell\desktop-agent\command" "" \
    '"$INSTDIR\pythonw.exe" ${START} --ask "%V${SUFFIX}"'
!macroend

Section
  !insertmacro SetInstallDirectory
  !insertmacro WaitUntilClosed pythonw.exe
  !insertmacro WaitUntilClosed python.exe
  RMDir /r "$INSTDIR"
  SetOutPath "$INSTDIR"
  File /r "${APP}\*"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  !insertmacro EditPath add
  SetOutPath "$PROFILE" ; where the shortcut starts
  CreateShortcut "$SMPROGRAMS\Desktop Agent.lnk" "$INSTDIR\pythonw.exe" "${START}" "$INSTDIR\desktop-agent.ico"
  !insertmacro AddContextMenu "*" ""
  !insertmacro AddContextMenu "Directory" "\."
  !insertmacro AddContextMenu "Directory\Background" "\."
  WriteRegStr HKCU "${KEY}" DisplayName "Desktop Agent"
  WriteRegStr HKCU "${KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${KEY}" DisplayIcon "$INSTDIR\desktop-agent.ico"
  WriteRegStr HKCU "${KEY}" Publisher "The desktop-agent authors"
  WriteRegStr HKCU "${KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
  WriteRegStr HKCU "${KEY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
  WriteRegDWORD HKCU "${KEY}" NoModify 1
  WriteRegDWORD HKCU "${KEY}" NoRepair 1
SectionEnd

Section Uninstall
  !insertmacro SetInstallDirectory
  !insertmacro WaitUntilClosed pythonw.exe
  !insertmacro WaitUntilClosed python.exe
  !insertmacro EditPath remove
  Delete "$SMPROGRAMS\Desktop Agent.lnk"
  DeleteRegKey HKCU "${KEY}"
  DeleteRegKey HKCU "Software\Classes\*\shell\desktop-agent"
  DeleteRegKey HKCU "Software\Classes\Directory\shell\desktop-agent"
  DeleteRegKey HKCU "Software\Classes\Directory\Background\shell\desktop-agent"
  RMDir /r "$INSTDIR"
SectionEnd
