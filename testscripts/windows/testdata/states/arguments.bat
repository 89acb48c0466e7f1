@echo off
echo [%1] [%2]
exit /b 3
