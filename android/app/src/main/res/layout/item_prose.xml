<?xml version="1.0" encoding="utf-8"?>
<FrameLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Item" android:paddingVertical="0dp">
    <TextView android:id="@+id/body" style="@style/Text" android:background="@drawable/card" android:padding="14dp" />
</FrameLayout>
